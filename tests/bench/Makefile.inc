# The benchmarks drive the installed programs. BENCH_FLAGS=--help lists the cases.
# Debian's Python packages belong to this interpreter, whatever comes first on PATH.
BENCH_INTERPRETER = /usr/bin/python3

bench: all
	$(MAKE) $(AM_MAKEFLAGS) install >/dev/null
	PCLOUD_BUILD='$(abs_builddir)' PCLOUD_PREFIX='$(prefix)' PYTHONPATH='$(abs_top_srcdir)/tests' \
		$(BENCH_INTERPRETER) -B -m bench $(BENCH_FLAGS)
.PHONY: bench
