"""What a JDK's `jfr print` makes of a recording."""
import collections
import json

from harness import SIGWALK, run


def events(jdk, path, *names):
    printed = run(jdk.home / "bin/jfr", "print", "--json", "--stack-depth", 4096, "--events", ",".join(names), path)
    return [event["values"] for event in json.loads(printed.stdout, strict=False)["recording"]["events"]]


def frames(event):
    return (event["stackTrace"] or {"frames": []})["frames"]


def name_of(frame):
    method = frame["method"]
    if method["descriptor"].endswith(")L;"):
        return method["name"]
    return f"{method['type']['name']}.{method['name']}".replace("/", ".")


def counts(found, weigh=lambda event: 1, has_class=False):
    """Maps each function to its self and total values."""
    own, total = collections.Counter(), collections.Counter()
    for event in found:
        names = list(map(name_of, frames(event)))
        own.update({name: weigh(event) for name in names[:1] if not has_class})
        total.update({name: weigh(event) for name in names})
    return {name: (own[name], value) for name, value in total.items() if value}


def top(*arguments):
    """The same from sigwalk."""
    rows = json.loads(run(SIGWALK, "top", "--json", *arguments).stdout)["functions"]
    return {row["name"]: (row["self"], row["total"]) for row in rows}
