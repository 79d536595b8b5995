// The one list of the probes. Their plans run in this order, and the help lists their reports so.
// MPI comes first, since the plans of `async` and `io` build on its stand-ins.
MIXTRACE_PROBE(mpi)
MIXTRACE_PROBE(regions)
MIXTRACE_PROBE(async)
MIXTRACE_PROBE(memory)
MIXTRACE_PROBE(io)
