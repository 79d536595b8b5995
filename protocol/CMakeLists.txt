mixtrace_component(protocol TEST_LINKS Threads::Threads)
