// Follows the loader's list of modules, and has each new one planned and patched before it runs.
//
// Wrapping dlopen would change which module the loader takes for the caller. So the runtime learns
// of a new module in two other ways:
//
//   follow_loader()    The loader calls an empty function whenever its list changes, for debuggers
//   to
//                      put a breakpoint on. We intercept that. The module is not yet relocated.
//   update_modules()   A module's _init calls __gmon_start__, which the runtime defines. That is
//                      after relocation and before the module's constructors.
//
// Either sends the list to the recorder, and hands the plans that come back to patcher.h.
#pragma once

#include "libmcount/patcher.h"
#include "libmcount/unwind_rules.h"

#pragma GCC visibility push(hidden)
namespace mixtrace::runtime {

// `caller` is an address in the module whose initialisation has brought us here, or 0.
void update_modules(std::uint64_t caller);

// Call where the loader tells debuggers that its list has changed. A new module has not run yet.
void follow_loader();

// None of these takes a lock, so a signal handler may use them.

// Changes whenever a module comes or goes. Never 0.
std::uint32_t module_generation();

// Null if there is none. A plan by its number may be an empty one.
const AppliedPlan* plan_holding(std::uint64_t address);
const AppliedPlan* plan_number(std::uint32_t index);

// Also for the runtime's own code and the vDSO's.
UnwindInfo unwind_info_at(std::uint64_t instruction);

// The _Unwind_Resume of the module that holds `unwinder`, else any, else 0.
std::uint64_t find_unwind_resume(std::uint64_t unwinder);

// Tells whether an address is that of a relocated instruction, and where that came from.
class Displacement {
 public:
  explicit Displacement(std::uint64_t address);

  explicit operator bool() const { return origin_ != nullptr; }
  bool is_in_arena() const { return module_begin_ != 0; }
  std::uint64_t original() const { return module_begin_ + origin_->module_offset; }
  // Where this or a following original instruction now is. Other addresses stay as they are.
  std::uint64_t relocated(std::uint64_t address) const;

 private:
  const protocol::Origin* origin_ = nullptr;
  const protocol::Origin* origins_end_ = nullptr;
  std::uint64_t arena_ = 0, module_begin_ = 0;
};

}  // namespace mixtrace::runtime
#pragma GCC visibility pop
