/* The default mode's system call alone: the floor for a hit that has to make it. */
#pragma once

int fence_open(void);
void fence_pass(int fence);
