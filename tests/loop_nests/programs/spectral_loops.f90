! Derivatives on a spectral element in the old manner: DO loops, and one routine
! whose sizes are arguments.
subroutine mxm(a, n1, b, n2, c, n3)
  implicit none
  integer :: n1, n2, n3, i, j, k
  real(8) :: a(n1, n2), b(n2, n3), c(n1, n3)
  do j = 1, n3
    do i = 1, n1
      c(i, j) = 0
      do k = 1, n2
        c(i, j) = c(i, j) + a(i, k) * b(k, j)
      end do
    end do
  end do
end subroutine

module spectral
  implicit none
  integer, parameter :: n = 7
  real(8) :: u(n, n, n), d(n, n), dt(n, n), slope(n, n, n, 4)
contains
  subroutine gradient(ur, us, ut, total, u, d, dt)
    real(8), dimension(n, n, n) :: ur, us, ut, total, u
    real(8) :: d(n, n), dt(n, n), s
    integer :: i, j, k, l
    call mxm(d, n, u, n, ur, n * n)
    do k = 1, n
      call mxm(u(1, 1, k), n, dt, n, us(1, 1, k), n)
    end do
    call mxm(u, n * n, dt, n, ut, n)
    do k = 1, n
      do j = 1, n
        do i = 1, n
          s = 0
          do l = 1, n
            s = s + dt(i, l) * ur(l, j, k) + dt(j, l) * us(i, l, k) + dt(k, l) * ut(i, j, l)
          end do
          total(i, j, k) = s
        end do
      end do
    end do
  end subroutine

  subroutine run()
    call gradient(slope(:, :, :, 1), slope(:, :, :, 2), slope(:, :, :, 3), slope(:, :, :, 4), u, d, dt)
  end subroutine

  include 'report.inc'
end module

program main
  use spectral
  call fill(u, size(u))
  call fill(d, size(d))
  dt = transpose(d)
  call report(slope, size(slope))
end program
