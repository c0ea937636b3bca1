! Products written with DOT_PRODUCT, SUM, DO CONCURRENT and updates of whole columns.
module sections
  implicit none
  integer, parameter :: m = 20, k = 16, n = 10
  real(8) :: a(m, k), b(k, n), w(m, m), out(m, n, 3)
contains
  subroutine layers(a, b, w, c, d, e)
    real(8), intent(in) :: a(m, k), b(k, n), w(m, m)
    real(8), intent(out) :: c(m, n), d(m, n), e(m, n)
    integer :: i, j, l
    do j = 1, n
      do i = 1, m
        c(i, j) = dot_product(a(i, :), b(:, j))
      end do
    end do
    do concurrent (j = 1:n, i = 1:m)
      d(i, j) = max(0d0, sum(w(:, i) * c(:, j)))
    end do
    e = 0
    do j = 1, n
      do l = 1, m
        e(:, j) = e(:, j) + w(:, l) * d(l, j)
      end do
    end do
  end subroutine

  subroutine run()
    call layers(a, b, w, out(:, :, 1), out(:, :, 2), out(:, :, 3))
  end subroutine

  include 'report.inc'
end module

program main
  use sections
  call fill(a, size(a))
  call fill(b, size(b))
  call fill(w, size(w))
  call report(out, size(out))
end program
