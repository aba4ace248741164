/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "slurm_module.h"

#include "slurm/compat.h"
#include "util/text.h"

/* Older controllers hang up on a credential that they cannot decode. */
static int mark_refusal(int rc, struct pcloud_error *err)
{
    if (rc == 0)
        return 0;
    if (errno == SLURM_PROTOCOL_SOCKET_ZERO_BYTES_SENT || errno == SLURM_PROTOCOL_VERSION_ERROR ||
        errno == SLURM_PROTOCOL_AUTHENTICATION_ERROR || errno == ESLURM_AUTH_CRED_INVALID)
        return pc_fail_as(err, PCLOUD_ERROR_TRANSIENT, "Refused", "%s", slurm_strerror(errno));
    return -1;
}

static int find_keeper(char keeper[PC_NODE_NAME_SIZE], struct pcloud_error *err)
{
    return mark_refusal(pc_slurm_find_keeper(keeper, err), err);
}

static int read_comment(const char *node, char **comment, struct pcloud_error *err)
{
    return mark_refusal(pc_slurm_read_comment(node, comment, err), err);
}

static int look(unsigned parts, struct pc_look *out, struct pcloud_error *err)
{
    return mark_refusal(pc_slurm_look(parts, out, err), err);
}

static int describe_controller(struct agent_controller *out, struct pcloud_error *err)
{
    slurm_conf_t *conf = NULL;

    if (slurm_load_ctl_conf(0, &conf) != SLURM_SUCCESS)
        return pc_fail_as(err, PCLOUD_ERROR_TRANSIENT,
                          errno == SLURMCTLD_COMMUNICATIONS_CONNECTION_ERROR ? "Unreachable" : "",
                          "%s", slurm_strerror(errno));
    PC_COPY(out->version, conf->version);
    PC_COPY(out->user, conf->slurm_user_name);
    out->user_id = conf->slurm_user_id;
    pc_free_conf(conf);
    return 0;
}

const struct agent_slurm agent_slurm_calls = {
    .release = PACKAGE_VERSION,
    .init = pc_slurm_init,
    .find_keeper = find_keeper,
    .read_comment = read_comment,
    .look = look,
    .look_at_node = pc_slurm_look_at_node,
    .free_look = pc_look_free,
    .change = pc_slurm_change,
    .describe_controller = describe_controller,
};
