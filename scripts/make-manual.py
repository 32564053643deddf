"""usage: make-manual.py SIGWALK

Prints the man page, from the program's own help."""
import re
import subprocess
import sys

ENDING = """.SH ENVIRONMENT
.TP
.B SIGWALK_OPTIONS
The options of a preloaded library, and the defaults of a Java agent.
.SH EXIT STATUS
0 on success, 1 on failure and 2 for a mistake in the options.
.B record
ends as its command did, but with 1 if that succeeded and there is no profile.
.SH SEE ALSO
The manual in share/doc/sigwalk, under the same prefix."""


def output(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def escaped(text: str) -> str:
    return "\\&" + text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq").replace("^", "\\(ha")


def print_help(text: str) -> None:
    for paragraph in text.strip().split("\n\n"):
        lines = paragraph.split("\n")
        if lines[0] == "Options:":
            for line in lines[1:]:
                usage, _, meaning = line.strip().partition("  ")
                print(f".TP\n\\fB{escaped(usage)}\\fR\n{escaped(meaning.strip())}")
        elif lines[0].startswith("Usage:") or lines[-1].startswith(" "):
            print(".PP\n.nf", *map(escaped, lines), ".fi", sep="\n")
        else:
            print(".PP", *map(escaped, lines), sep="\n")


def main(*sigwalk: str) -> None:
    print(f'.TH SIGWALK 1 "" "{output(*sigwalk, "--version").strip()}"')
    print(".SH NAME\nsigwalk \\- a sampling profiler for JVM and native Linux processes")
    print(".SH SYNOPSIS\n.B sigwalk\n.I COMMAND\n.RI [ OPTION ]...\n.SH COMMANDS")
    for command in re.findall(r"^  (\w+)  ", output(*sigwalk, "help"), re.M):
        print(f".SS {command}")
        print_help(output(*sigwalk, "help", command))
    print(".SH THE LIBRARY")
    print_help(output(*sigwalk, "help", "options"))
    print(ENDING)


if __name__ == "__main__":
    main(*sys.argv[1:])
