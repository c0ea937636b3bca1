! A loop over elements that gathers each one's values, applies its matrix and adds
! the forces back, with the sizes as parameters of a module.
module mesh
  implicit none
  integer, parameter :: dofs = 12, elements = 10, nodes = 60
  real(8) :: k(dofs, dofs, elements), t(dofs, dofs), u(nodes), force(nodes)
  integer :: map(dofs, elements)
contains
  subroutine run()
    real(8) :: local(dofs), f(dofs)
    integer :: e, i
    force = 0
    do e = 1, elements
      local = matmul(t, u(map(:, e)))
      f = matmul(matmul(k(:, :, e), local), t)
      do i = 1, dofs
        force(map(i, e)) = force(map(i, e)) + f(i)
      end do
    end do
  end subroutine

  include 'report.inc'
end module

program main
  use mesh
  integer :: i
  map = reshape([(1 + mod(7 * i, nodes), i = 1, size(map))], shape(map))
  call fill(k, size(k))
  call fill(t, size(t))
  call fill(u, size(u))
  call report(force, size(force))
end program
