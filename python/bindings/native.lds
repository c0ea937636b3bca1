/* Numba and JAX bring LLVMs of their own, which must not meet this one. */
{
  global:
    PyInit__native;
  local:
    *;
};
