/* launcher.h - follows the JDK's launcher, which we are preloaded into, as it creates its JVM. */
#pragma once

#include <stdbool.h>

/* Context: the constructor. False if the program is no such launcher. */
bool launcher_follow(void);

/* If so, the recording is to wait until the JVM loads that agent. */
bool launcher_has_added_agent(void);
