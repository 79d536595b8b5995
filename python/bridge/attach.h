#pragma once

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime::python {

// If the recorder has just found an interpreter, arranges to trace it from when it has started.
void notice_interpreter();

}  // namespace mixtrace::runtime::python
#pragma GCC visibility pop
