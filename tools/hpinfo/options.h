/* The command line. */
#pragma once

#include "tools/hpinfo/table.h"

struct options {
	struct style style;
	struct request request;
	char *mount;
	const char *sysroot;
	unsigned sections; /* a bit for each that was asked for */
	bool json, check, probe, request_options;
};

/* Exits after --help, --version or a mistake. The caller frees @options->mount. */
void options_parse(int argc, char **argv, struct options *options);
