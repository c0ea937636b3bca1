! Rotates a 6x6 material tangent at each point, through a function that returns an
! array and a routine with assumed shapes.
module material
  implicit none
  integer, parameter :: points = 8
  real(8) :: t(6, 6, points), c(6, 6), strain(6, points), out(6, 7, points)
contains
  pure function rotated(c, t) result(r)
    real(8), intent(in) :: c(6, 6), t(6, 6)
    real(8) :: r(6, 6)
    r = matmul(matmul(t, c), transpose(t))
  end function

  subroutine apply(a, x, y)
    real(8), intent(in) :: a(:, :), x(:)
    real(8), intent(out) :: y(:)
    y = matmul(a, x)
  end subroutine

  subroutine run()
    integer :: p
    do p = 1, points
      out(:, 1:6, p) = rotated(c, t(:, :, p))
      call apply(out(:, 1:6, p), strain(:, p), out(:, 7, p))
    end do
  end subroutine

  include 'report.inc'
end module

program main
  use material
  call fill(t, size(t))
  call fill(c, size(c))
  call fill(strain, size(strain))
  call report(out, size(out))
end program
