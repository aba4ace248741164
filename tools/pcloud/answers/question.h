/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What status, why, events and usage share: their options, and asking pcloudd. */
#ifndef PCLOUD_TOOLS_ANSWERS_QUESTION_H
#define PCLOUD_TOOLS_ANSWERS_QUESTION_H

#include <jansson.h>
#include <stdbool.h>

#include "../commands.h"
#include "util/buf.h"
#include "util/duration.h"

#define SINCE_HELP                                                                                 \
    "  --since T          a time ago (90m, 2h, 7d), a day in UTC (2027-02-23) or a\n"              \
    "                     moment (2027-02-23T09:00:00+01:00)"
#define COMMON_HELP "  --json             answer in JSON\n" CONFIG_HELP

struct question_syntax {
    const char *help;
    const char *operand_name; /* NULL if it takes none */
    const char *repeat_flag;  /* the option that keeps it going, or NULL */
    pc_ms usual_past;         /* 0 if it takes no --since */
    bool takes_by;
};

struct question {
    const char *cluster_file;
    const char *operand;
    const char *by;
    pc_ms since;
    bool repeats;
    bool wants_json;
};

/* Returns KEEP_GOING or an exit status. */
int read_question(int argc, char **argv, const struct question_syntax *syntax,
                  struct question *out);

/* Takes REQUEST. Returns the answer, or NULL with lines of explanation in COMPLAINT. */
json_t *try_to_ask(const struct question *question, json_t *request, struct pc_buf *complaint);
/* Takes REQUEST, prints the answer as JSON or through SHOW, and returns the exit status. */
int ask_and_show(const struct question *question, json_t *request,
                 void (*show)(const json_t *answer));
void print_json(const json_t *value, bool on_one_line);

/* Flush the output, and then wait. Returns false if nobody reads it any more. */
bool pause_for(pc_ms span);

#endif
