! The reference form of a product, with leading dimensions and assumed sizes, and a
! layer with SPREAD and TANH.
subroutine product(m, n, k, alpha, a, lda, b, ldb, beta, c, ldc)
  implicit none
  integer :: m, n, k, lda, ldb, ldc, i, j, l
  real(8) :: alpha, beta, temp, a(lda, *), b(ldb, *), c(ldc, *)
  do j = 1, n
    do i = 1, m
      c(i, j) = beta * c(i, j)
    end do
    do l = 1, k
      temp = alpha * b(l, j)
      do i = 1, m
        c(i, j) = c(i, j) + temp * a(i, l)
      end do
    end do
  end do
end subroutine

module layers
  implicit none
  real(8) :: a(20, 20), b(20, 20), w(6, 18), bias(6), out(20, 24)
contains
  subroutine run()
    out(:, 1:12) = b(:, 1:12)
    call product(18, 12, 15, 1.5d0, a, 20, b, 20, 0.5d0, out, 20)
    call product(18, 8, 12, -1d0, out, 20, a, 20, 0d0, out(1, 13), 20)
    out(1:6, 21:24) = tanh(matmul(w, out(1:18, 13:16)) + spread(bias, 2, 4))
  end subroutine

  include 'report.inc'
end module

program main
  use layers
  call fill(a, size(a))
  call fill(b, size(b))
  call fill(w, size(w))
  call fill(bias, size(bias))
  call report(out, size(out))
end program
