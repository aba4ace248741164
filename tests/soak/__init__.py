# SPDX-License-Identifier: GPL-2.0-or-later
"""Random jobs and faults on the sandbox, for long enough that a leak shows."""
