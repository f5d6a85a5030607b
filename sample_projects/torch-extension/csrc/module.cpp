// Tensors are passed as addresses, since torch's headers would take minutes to compile.
#include <Python.h>

const char *launch_softplus(const float *in, float *out, long count, void *stream);

static PyObject *forward(PyObject *, PyObject *arguments) {
  unsigned long long in, out, stream;
  long count;
  if (!PyArg_ParseTuple(arguments, "KKlK", &in, &out, &count, &stream)) return nullptr;
  const char *error = launch_softplus(reinterpret_cast<const float *>(in),
                                      reinterpret_cast<float *>(out), count,
                                      reinterpret_cast<void *>(stream));
  if (error) return PyErr_Format(PyExc_RuntimeError, "softplus: %s", error);
  Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"forward", forward, METH_VARARGS, nullptr}, {}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "softplus_cuda", nullptr, -1, methods};

PyMODINIT_FUNC PyInit_softplus_cuda() { return PyModule_Create(&module); }
