/* commands.h - the commands that read profiles. argv[0] is the command's name, and the
 * result is the exit status: 2 for a mistake in the arguments, 1 for any other failure. */
#pragma once

int command_top(char **argv);
int command_convert(char **argv);
int command_diff(char **argv);
int command_spans(char **argv);
int command_pauses(char **argv);
