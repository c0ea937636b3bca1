! A step of a Riccati recursion, in a routine whose explicit shapes are its arguments.
module control
  implicit none
  integer, parameter :: states = 14, inputs = 5
  real(8) :: a(states, states), b(states, inputs), k(inputs, states)
  real(8) :: p(states, states), q(states, states), next(states, states)
contains
  subroutine recur(n, m, a, b, k, p, q, next)
    integer, intent(in) :: n, m
    real(8), intent(in) :: a(n, n), b(n, m), k(m, n), p(n, n), q(n, n)
    real(8), intent(out) :: next(n, n)
    real(8) :: closed(n, n)
    closed = a - matmul(b, k)
    next = q + matmul(transpose(closed), matmul(p, closed))
  end subroutine

  subroutine run()
    call recur(states, inputs, a, b, k, p, q, next)
  end subroutine

  include 'report.inc'
end module

program main
  use control
  call fill(a, size(a))
  call fill(b, size(b))
  call fill(k, size(k))
  call fill(p, size(p))
  call fill(q, size(q))
  call report(next, size(next))
end program
