mixtrace_component(analysis LINKS mixtrace_filter mixtrace_symbols mixtrace_trace mixtrace_utils)
# With two walkers in one file, GCC stops inlining the filters into their loops.
set_source_files_properties(call_paths.cpp function_report.cpp timeline.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
