! With an argument, the procedures are short and repeated, so that only samples see them.
module ocean
  implicit none
  integer, volatile :: sink
  integer :: rounds = 1
contains
  subroutine advect()
    call flux()
    call flux()
  contains
    subroutine flux()
      integer :: i
      do i = 1, rounds
        sink = i
      end do
    end subroutine
  end subroutine

  subroutine init()
    integer :: i
    !$omp parallel do num_threads(2) ! Region.
    do i = 1, 2 * rounds
      sink = i
    end do
  end subroutine

  subroutine mix() bind(c, name="c_mix")
    sink = 2
  end subroutine
end module

module ice
contains
  subroutine init()
    use ocean, only: sink
    sink = 3
  end subroutine
end module

subroutine Legacy_Solver()
  use ocean
  integer :: i
  do i = 1, rounds
    sink = -i
  end do
entry legacy_finish()
  sink = 0
end subroutine

program model
  use ocean
  use ice, only: init_ice => init
  real :: time
  if (command_argument_count() > 0) rounds = 50000
  do
    call day()
    call cpu_time(time)
    if (rounds == 1 .or. time > 0.5) exit
  end do
contains
  subroutine day()
    call advect()
    call init()
    call init_ice()
    call mix()
    call legacy_solver()
  end subroutine
end program
