/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "engine/applied.h"

#include <errno.h>

#include "engine/ec2_cloud.h"
#include "util/error.h"
#include "util/file.h"
#include "util/text.h"

/* The id is in a file of its own, so that it survives the loss of the store, and the other way
 * round: without it we could not tell our instances from those of a namesake.
 */
static int settle_id(struct pc_applied *applied, struct pc_store *store, const char *state,
                     struct pcloud_error *err)
{
    char in_file[PC_CLUSTER_ID_SIZE];
    struct pc_buf in_store = { 0 };

    if ((pc_read_cluster_id(state, in_file, err) < 0 && errno != ENOENT) ||
        pc_store_get_cluster_id(store, &in_store, err) < 0) {
        pc_buf_free(&in_store);
        return -1;
    }
    PC_COPY(applied->id, applied->cluster->id ? applied->cluster->id
                         : *in_file           ? in_file
                                              : in_store.data);
    pc_buf_free(&in_store);
    if (!*applied->id && pc_invent_cluster_id(applied->id, err) < 0)
        return -1;
    applied->cluster->id = applied->id;
    if (!pc_equal(in_file, applied->id) && pc_write_cluster_id(state, applied->id, err) < 0)
        return -1;
    return pc_store_put_cluster_id(store, applied->id, err);
}

int pc_try_cluster(struct pc_loop *loop, const struct pc_cluster *cluster, struct pcloud_error *err)
{
    struct pc_ec2_cloud *trial = pc_ec2_cloud_create(loop, cluster, err);

    if (!trial)
        return pc_fail(err, "%s: %s", cluster->path, err->message);
    pc_ec2_cloud_destroy(trial);
    return 0;
}

int pc_apply(struct pc_store *store, struct pc_loop *loop, const struct pc_cluster *cluster,
             const struct pc_buf *text, struct pcloud_error *err)
{
    if (pc_try_cluster(loop, cluster, err) < 0)
        return -1;
    return pc_store_put_configuration(store, text, err);
}

int pc_applied_load(struct pc_applied *applied, struct pc_store *store, struct pc_loop *loop,
                    const struct pc_places *places, const char *slurm_name, struct pc_buf *errors)
{
    struct pc_buf warnings = { 0 };
    struct pcloud_error err;

    if (pc_store_get_configuration(store, &applied->text, &applied->generation, &err) < 0)
        goto fail;
    if (applied->generation == 0) {
        applied->cluster =
            pc_read_cluster_file(places->cluster_file, &applied->text, errors, &warnings);
    } else {
        applied->cluster = pc_cluster_parse(pc_buf_text(&applied->text), applied->text.length,
                                            "the applied configuration", errors, &warnings);
    }
    pc_buf_free(&warnings);
    if (!applied->cluster)
        return -1;
    if (!applied->cluster->name)
        applied->cluster->name = (char *)slurm_name;
    if (applied->generation == 0) {
        if (pc_apply(store, loop, applied->cluster, &applied->text, &err) < 0)
            goto fail;
        applied->generation = 1;
    }
    if (settle_id(applied, store, places->state, &err) == 0)
        return 0;
fail:
    pc_buf_printf(errors, "%s\n", err.message);
    return -1;
}

void pc_applied_free(struct pc_applied *applied)
{
    pc_cluster_free(applied->cluster);
    pc_buf_free(&applied->text);
    *applied = (struct pc_applied){ 0 };
}

bool pc_applied_is_outdated(const struct pc_applied *applied, const struct pc_places *places)
{
    struct pc_buf text = { 0 };
    bool same = pc_read_file(places->cluster_file, PC_CLUSTER_FILE_LIMIT, &text, NULL) == 0 &&
                text.length == applied->text.length &&
                memcmp(pc_buf_text(&text), pc_buf_text(&applied->text), text.length) == 0;

    pc_buf_free(&text);
    return !same;
}
