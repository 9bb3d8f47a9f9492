// y = x / sqrt(v + epsilon) on f16, eight lanes a thread. Both CUDA and HIP, with no headers.
typedef _Float16 Lanes __attribute__((ext_vector_type(8)));

#ifdef __HIP__
#define THREAD (__builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x())
#else
#define THREAD (__nvvm_read_ptx_sreg_ctaid_x() * 256 + __nvvm_read_ptx_sreg_tid_x())
#endif

extern "C" __attribute__((global)) void normalize(const Lanes *x, const Lanes *v, Lanes *y,
                                                  _Float16 epsilon) {
  unsigned i = THREAD;
  y[i] = x[i] / __builtin_elementwise_sqrt(v[i] + epsilon);
}
