/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "trial.h"

#include "engine/applied.h"
#include "engine/privacy.h"
#include "engine/store_peek.h"
#include "slurm/calls.h"
#include "util/alloc.h"
#include "util/text.h"

static struct pc_cluster *read_cluster(const struct pc_places *places, struct pc_buf *text,
                                       struct pc_buf *errors)
{
    char store[PATH_MAX];
    struct pc_buf warnings = { 0 };
    struct pc_cluster *cluster = NULL;
    struct pcloud_error err;

    PC_FORMAT(store, "%s/store.db", places->state);
    if (pc_check_privacy(places, &err) < 0 || pc_store_peek(store, text, &err) < 0)
        pc_buf_printf(errors, "%s\n", err.message);
    else if (text->length)
        cluster = pc_cluster_parse(pc_buf_text(text), text->length, "the applied configuration",
                                   errors, &warnings);
    else
        cluster = pc_read_cluster_file(places->cluster_file, text, errors, &warnings);
    pc_buf_free(&warnings);
    return cluster;
}

static int try_engine(const struct pc_cluster *cluster, struct pc_buf *errors)
{
    struct pc_loop *loop = pc_must(pc_loop_create());
    struct pcloud_error err;
    int rc = pc_try_cluster(loop, cluster, &err);

    if (rc < 0)
        pc_buf_printf(errors, "%s\n", err.message);
    pc_loop_destroy(loop);
    return rc;
}

int pc_try_start(const struct pc_places *places, const char *slurm_name, struct pc_buf *errors)
{
    struct pc_buf text = { 0 };

    /* libslurm exits if it refuses slurm.conf. */
    pc_slurm_init(NULL);
    struct pc_cluster *cluster = read_cluster(places, &text, errors);
    if (cluster && !cluster->name)
        cluster->name = (char *)slurm_name;
    int rc = cluster ? try_engine(cluster, errors) : -1;
    pc_cluster_free(cluster);
    pc_buf_free(&text);
    return rc;
}
