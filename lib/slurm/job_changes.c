/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Changing jobs. */
#include <stdlib.h>

#include "slurm/compat.h"
#include "slurm/jobs.h"
#include "util/text.h"

#define USUAL_REQUEUE_DELAY 120

/* A job may start or end between our look and our change, which is then beside the point. */
static int outcome(int rc, const char *what, struct pcloud_error *err)
{
    if (rc == SLURM_SUCCESS || errno == ESLURM_INVALID_JOB_ID || errno == ESLURM_ALREADY_DONE ||
        errno == ESLURM_JOB_FINISHED || errno == ESLURM_JOB_NOT_PENDING ||
        errno == ESLURM_JOB_PENDING || errno == ESLURM_JOB_NOT_RUNNING ||
        errno == ESLURM_TRANSITION_STATE_NO_UPDATE)
        return 0;
    return pc_slurm_fail(err, what);
}

static job_desc_msg_t about(uint32_t id)
{
    job_desc_msg_t request;

    slurm_init_job_desc_msg(&request);
    PC_REQUEST_JOB_ID(&request) = id;
    return request;
}

static long parameter(const char *list, const char *key, long fallback)
{
    const char *found = list ? strcasestr(list, key) : NULL;

    return found ? strtol(found + strlen(key), NULL, 10) : fallback;
}

static int read_requeue_delay(long *delay)
{
    slurm_conf_t *conf = NULL;

    if (slurm_load_ctl_conf(0, &conf) != SLURM_SUCCESS)
        return -1;
    *delay =
        parameter(conf->sched_params,
                  "requeue_delay=", parameter(conf->authinfo, "cred_expire=", USUAL_REQUEUE_DELAY));
    pc_free_conf(conf);
    return 0;
}

/* Slurm delays a requeued job by a fixed time from its new submission. Any other is its owner's. */
static bool may_move(const slurm_job_info_t *job, long delay)
{
    time_t waits = job->eligible_time - job->submit_time;

    return job->eligible_time <= time(NULL) || (waits >= delay && waits <= delay + 1);
}

static bool is_as_seen(const slurm_job_info_t *job, const struct pc_change *change)
{
    const char *text = change->kind == PC_COMMENT_JOB ? job->comment
                       : change->kind == PC_FIT_JOB   ? job->admin_comment
                                                      : job->exc_nodes;

    return pc_equal(text ? text : "", change->seen_text ? change->seen_text : "") &&
           (change->kind != PC_FIT_JOB || job->time_limit == change->seen_number);
}

static bool can_run(uint32_t id)
{
    job_desc_msg_t request = about(id);
    will_run_response_msg_t *response = NULL;

    if (slurm_job_will_run2(&request, &response) != SLURM_SUCCESS || !response)
        return false;
    /* Before 23.11, a job that moves from cloud nodes to others alone fails to launch, and is held.
     */
    bool can =
        response->node_list && (PC_SLURM_RELEASE >= 2311 || strstr(response->node_list, "-dy-") ||
                                strstr(response->node_list, "-st-"));
    slurm_free_will_run_response_msg(response);
    return can;
}

static int retry(const struct pc_change *change, bool may_exclude, struct pcloud_error *err)
{
    job_desc_msg_t request = about(change->job);
    bool elsewhere = false;

    if (may_exclude && *change->nodes) {
        /* The scheduler holds a job that it cannot place, so keep it away until we know. */
        request.exc_nodes = change->nodes;
        request.begin_time = PC_MAX(change->when / PC_SECOND, time(NULL) + 10);
        elsewhere = slurm_update_job(&request) == SLURM_SUCCESS && can_run(change->job);
        request.exc_nodes = elsewhere ? NULL : change->text;
    }
    request.begin_time = elsewhere ? time(NULL) : change->when / PC_SECOND;
    return outcome(slurm_update_job(&request), "set a job's next try", err);
}

static int set_fields(const struct pc_change *change, struct pcloud_error *err)
{
    job_desc_msg_t request = about(change->job);

    if (change->kind == PC_COMMENT_JOB) {
        request.comment = change->text;
    } else if (change->kind == PC_EXCLUDE_FOR_JOB) {
        request.exc_nodes = change->nodes;
    } else {
        request.time_limit = change->number;
        request.admin_comment = change->text;
    }
    return outcome(slurm_update_job(&request), "update a job", err);
}

/* The job's owner may have set the field since our look. Slurm has no conditional update, so the
 * nearest thing is to read it again just before.
 */
static int rewrite(const struct pc_change *change, struct pcloud_error *err)
{
    job_info_msg_t *jobs = NULL;
    long delay = 0;
    int rc = 0;

    if ((change->kind == PC_RETRY_JOB && read_requeue_delay(&delay) < 0) ||
        slurm_load_job(&jobs, PC_JOB_ARGUMENT(change->job), PC_SHOW) != SLURM_SUCCESS)
        return outcome(-1, "read a job", err);
    for (uint32_t i = 0; i < jobs->record_count; i++) {
        const slurm_job_info_t *job = &jobs->job_array[i];
        if (PC_JOB_ID(job) != change->job)
            continue;
        if (change->kind == PC_RETRY_JOB)
            rc = may_move(job, delay) ? retry(change, is_as_seen(job, change), err) : 0;
        else if (is_as_seen(job, change))
            rc = set_fields(change, err);
    }
    pc_free_jobs(jobs);
    return rc;
}

int pc_slurm_change_job(const struct pc_change *change, struct pcloud_error *err)
{
    switch (change->kind) {
    case PC_SIGNAL_JOB:
        return outcome(
            slurm_kill_job(PC_JOB_ARGUMENT(change->job), (uint16_t)change->number, KILL_FULL_JOB),
            "signal a job", err);
    case PC_REQUEUE_JOB:
        return outcome(slurm_requeue(PC_JOB_ARGUMENT(change->job), 0), "requeue a job", err);
    case PC_NOTIFY_JOB:
        return outcome(slurm_notify_job(PC_JOB_ARGUMENT(change->job), change->text), "warn a job",
                       err);
    default:
        return rewrite(change, err);
    }
}

int pc_slurm_requeue(uint32_t job, struct pcloud_error *err)
{
    if (slurm_requeue(PC_JOB_ARGUMENT(job), 0) != SLURM_SUCCESS)
        return pc_slurm_fail(err, "requeue the job");
    return 0;
}

int pc_slurm_set_requeue(uint32_t job, bool is_allowed, const char *admin_comment,
                         struct pcloud_error *err)
{
    job_desc_msg_t request = about(job);

    request.requeue = is_allowed;
    request.admin_comment = (char *)admin_comment;
    return outcome(slurm_update_job(&request), "change whether a job may be requeued", err);
}

int pc_slurm_set_partitions(uint32_t job, const char *partitions, struct pcloud_error *err)
{
    job_desc_msg_t request = about(job);

    request.partition = (char *)partitions;
    return outcome(slurm_update_job(&request), "change a job's partitions", err);
}

/* Slurm lets no running job change its partitions, but accepts the list that it has. */
bool pc_slurm_job_has_partitions(uint32_t job, const char *partitions)
{
    job_desc_msg_t request = about(job);

    request.partition = (char *)partitions;
    return slurm_update_job(&request) == SLURM_SUCCESS;
}
