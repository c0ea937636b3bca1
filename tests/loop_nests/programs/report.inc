! The Fortran form of report.h. It follows `contains`, where `run` is defined too.
subroutine fill(values, count)
  integer, intent(in) :: count
  real(8), intent(out) :: values(count)
  integer(8), save :: state = 1
  integer :: i
  do i = 1, count
    state = mod(state * 48271, 2147483647_8)
    values(i) = state / 4294967296d0 - 0.25d0
  end do
end subroutine

subroutine report(results, count)
  integer, intent(in) :: count
  real(8), target :: results(count)
  real(8), volatile :: seen
  integer(8) :: hash
  integer :: i, batch
  real(8) :: start, finish, best
  call run()
  hash = 0
  do i = 1, count
    hash = ieor(ishftc(hash, 7), transfer(results(i), hash))
  end do
  print '(a, z16.16)', 'reals ', hash
  if (command_argument_count() == 0) return
  best = huge(best)
  do batch = 1, 9
    call cpu_time(start)
    do i = 1, 500
      call run()
      seen = results(1 + mod(i, count))
    end do
    call cpu_time(finish)
    best = min(best, finish - start)
  end do
  print '(f12.1)', best * 1d9 / 500
end subroutine
