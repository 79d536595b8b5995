// Starts an isolated interpreter twice, and calls Python from two threads. Python calls back.
#include <Python.h>
#include <pthread.h>

static void native_leaf(void) {}

static PyObject* call_back(PyObject* self, PyObject* function) {
  (void)self;
  native_leaf();
  return PyObject_CallObject(function, NULL);
}

static void run(const char* text) {
  if (PyRun_SimpleString(text) != 0) exit(1);
}

static void* worker(void* unused) {
  for (int i = 0; i < 2; i++) {  // Each round has a thread state of its own.
    const PyGILState_STATE state = PyGILState_Ensure();
    run("outer()");
    PyGILState_Release(state);
  }
  return unused;
}

static void session(const char* home) {
  static PyMethodDef definition = {"call_back", call_back, METH_O, NULL};
  PyConfig config;
  PyConfig_InitIsolatedConfig(&config);
  PyConfig_SetBytesString(&config, &config.home, home);
  if (PyStatus_Exception(Py_InitializeFromConfig(&config))) exit(1);
  PyConfig_Clear(&config);
  PyModule_AddObject(PyImport_AddModule("__main__"), "call_back",
                     PyCFunction_New(&definition, NULL));
  run("import posixpath\n"
      "def inner(): posixpath.basename('')\n"
      "def outer(): call_back(inner)\n"
      "outer()");
  PyThreadState* saved = PyEval_SaveThread();
  pthread_t thread;
  pthread_create(&thread, NULL, worker, NULL);
  pthread_join(thread, NULL);
  PyEval_RestoreThread(saved);
  Py_Finalize();
}

// The argument is the interpreter's prefix.
int main(int argc, char** argv) {
  session(argv[argc - 1]);
  session(argv[argc - 1]);
}
