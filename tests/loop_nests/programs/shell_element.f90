! The stiffness of a shell element and its rotation, with MATMUL and TRANSPOSE.
module element
  implicit none
  integer, parameter :: dofs = 18, strains = 6, points = 4
  real(8) :: k(dofs, dofs), b(strains, dofs, points), d(strains, strains), w(points), t(dofs, dofs)
contains
  subroutine stiffness(k, b, d, w, t)
    real(8), intent(out) :: k(dofs, dofs)
    real(8), intent(in) :: b(strains, dofs, points), d(strains, strains), w(points), t(dofs, dofs)
    real(8) :: local(dofs, dofs)
    integer :: g
    local = 0
    do g = 1, points
      local = local + w(g) * matmul(transpose(b(:, :, g)), matmul(d, b(:, :, g)))
    end do
    k = matmul(transpose(t), matmul(local, t))
  end subroutine

  subroutine run()
    call stiffness(k, b, d, w, t)
  end subroutine

  include 'report.inc'
end module

program main
  use element
  call fill(b, size(b))
  call fill(d, size(d))
  call fill(w, size(w))
  call fill(t, size(t))
  call report(k, size(k))
end program
