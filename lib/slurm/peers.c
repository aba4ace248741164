/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "slurm/peers.h"

#include <arpa/inet.h>
#include <stdlib.h>

#include "config/cluster.h"
#include "slurm/calls.h"
#include "slurm/compat.h"
#include "slurm/hostlist.h"
#include "util/alloc.h"
#include "util/map.h"
#include "util/text.h"

static void add_peer(struct pc_peers *peers, const char *name, const char *address)
{
    struct in_addr parsed;

    if (!pc_is_cloud_node_name(name) || inet_pton(AF_INET, address, &parsed) != 1 ||
        pc_equal(address, PC_PLACEHOLDER_ADDRESS))
        return;
    *PC_APPEND(peers->hosts, peers->count) = (struct pc_host){
        pc_arena_copy(&peers->arena, name),
        pc_arena_copy(&peers->arena, address),
    };
}

#if PC_SLURM_RELEASE >= 2311

/* Exported, but not declared. */
extern void slurm_free_node_alias_addrs(slurm_node_alias_addrs_t *addresses);

static int ask_for_addresses(char *hostlist, struct pc_peers *peers, struct pcloud_error *err)
{
    slurm_node_alias_addrs_t *answer = NULL;
    struct pc_strings names = { 0 };

    if (slurm_get_node_alias_addrs(hostlist, &answer) != SLURM_SUCCESS || !answer)
        return pc_slurm_fail(err, "read the addresses of the job's nodes");
    int rc = pc_hostlist_expand(answer->node_list, &names, err);
    for (size_t i = 0; i < names.count && i < answer->node_cnt; i++) {
        const struct sockaddr_in *socket = (const struct sockaddr_in *)&answer->node_addrs[i];
        char address[INET_ADDRSTRLEN];
        if (socket->sin_family == AF_INET &&
            inet_ntop(AF_INET, &socket->sin_addr, address, sizeof(address)))
            add_peer(peers, names.items[i], address);
    }
    pc_hostlist_free(&names);
    slurm_free_node_alias_addrs(answer);
    return rc;
}

#else

static int ask_for_addresses(char *hostlist, struct pc_peers *peers, struct pcloud_error *err)
{
    struct pc_strings names = { 0 };
    struct pc_map wanted = { 0 };
    struct pc_look look = { 0 };
    int rc = pc_hostlist_expand(hostlist, &names, err) < 0 ? -1 : pc_slurm_look(0, &look, err);

    for (size_t i = 0; i < names.count; i++)
        pc_map_put(&wanted, names.items[i], names.items[i]);
    for (size_t i = 0; i < look.node_count; i++) {
        if (pc_map_get(&wanted, look.nodes[i].name))
            add_peer(peers, look.nodes[i].name, look.nodes[i].address);
    }
    pc_look_free(&look);
    pc_map_free(&wanted);
    pc_hostlist_free(&names);
    return rc;
}

#endif

int pc_slurm_find_peers(uint32_t job, struct pc_peers *peers, struct pcloud_error *err)
{
    job_info_msg_t *parts = NULL;
    struct pc_buf nodes = { 0 };

    if (slurm_load_job(&parts, PC_JOB_ARGUMENT(job), PC_SHOW) != SLURM_SUCCESS)
        return pc_slurm_fail(err, "read the job");
    for (uint32_t i = 0; i < parts->record_count; i++) {
        const slurm_job_info_t *part = &parts->job_array[i];
        /* The id of an array's last task brings all the others. */
        if ((PC_JOB_ID(part) == job || part->het_job_id == job) && part->nodes && *part->nodes)
            pc_buf_join(&nodes, ",", part->nodes);
    }
    pc_free_jobs(parts);
    pc_must_succeed(nodes.failed ? -1 : 0);
    int rc = nodes.length ? ask_for_addresses(nodes.data, peers, err) : 0;
    pc_buf_free(&nodes);
    return rc;
}

void pc_peers_free(struct pc_peers *peers)
{
    free(peers->hosts);
    pc_arena_free(&peers->arena);
    *peers = (struct pc_peers){ 0 };
}
