// Adds up the time that processes spend in a Vulkan driver.
#ifndef METER_H
#define METER_H

#include <stdbool.h>

// Every call into the driver lies between these two. Reading a thread's CPU time takes a system call,
// so for a call that never waits, its wall time stands in.
void meter_enter(bool may_wait);
void meter_leave(bool may_wait);

#endif
