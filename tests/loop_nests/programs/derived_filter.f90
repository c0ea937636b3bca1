! A filter whose matrices are components of a derived type, in array expressions.
module filter
  implicit none
  integer, parameter :: n = 12, m = 4
  type model
    real(8) :: f(n, n), q(n, n), h(m, n), gain(n, m), p(n, n), x(n), z(m)
  end type
  type(model) :: plant
  real(8) :: next(n, n + 1)
contains
  subroutine step(s, x, p)
    type(model), intent(in) :: s
    real(8), intent(out) :: x(n), p(n, n)
    x = matmul(s%f, s%x)
    p = matmul(matmul(s%f, s%p), transpose(s%f)) + s%q
    x = x + matmul(s%gain, s%z - matmul(s%h, x))
    p = p - matmul(s%gain, matmul(s%h, p))
    p = 0.5d0 * (p + transpose(p))
  end subroutine

  subroutine run()
    call step(plant, next(:, n + 1), next(:, 1:n))
  end subroutine

  include 'report.inc'
end module

program main
  use filter
  call fill(plant%f, n * n)
  call fill(plant%q, n * n)
  call fill(plant%p, n * n)
  call fill(plant%h, m * n)
  call fill(plant%gain, m * n)
  call fill(plant%x, n)
  call fill(plant%z, m)
  call report(next, size(next))
end program
