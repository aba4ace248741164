# SPDX-License-Identifier: GPL-2.0-or-later
"""Benchmarks. They print figures, and fail only if the work was not done."""
