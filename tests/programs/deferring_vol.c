// A VOL connector, loaded as a plugin, that passes everything to the native one but leaves
// asynchronous operations in progress.
//
// A dataset's read or write happens only when it is waited for, polled for the third time, or its
// dataset is closed; until then it can be cancelled. Other operations happen at once, and report it
// in the same way. No thread is involved, so every run is the same.
//
// DEFERRING_VOL_MS=N    a deferred read or write takes N ms more
// DEFERRING_VOL_MINIMAL it knows no execution times, and parts with an error stack when first asked
#include <H5PLextern.h>
#include <hdf5.h>
#include <stdlib.h>
#include <unistd.h>

#define NATIVE H5VL_NATIVE

enum { kPollsNeeded = 3 };

struct request {
  H5VL_request_status_t status;
  int polls;
  void* dataset;  // Null once there is nothing left to do.
  int writes;
  hid_t type, memory_space, file_space, transfer;
  void* buffer;
  hid_t errors;
  struct request* next;
};

static struct request* requests;
static const H5VL_class_t deferring_class;

static struct request* new_request(void** token) {
  struct request* request = calloc(1, sizeof *request);
  request->status = H5VL_REQUEST_STATUS_SUCCEED;
  request->errors = H5I_INVALID_HID;
  request->next = requests;
  *token = requests = request;
  return request;
}

static herr_t reported_later(herr_t result, void** token) {
  if (token && result >= 0) new_request(token);
  return result;
}

static void* object_reported_later(void* object, void** token) {
  if (token && object) new_request(token);
  return object;
}

static hid_t copy_space(hid_t space) { return space == H5S_ALL ? space : H5Scopy(space); }

static void release_transfer(struct request* request) {
  H5Tclose(request->type);
  if (request->memory_space != H5S_ALL) H5Sclose(request->memory_space);
  if (request->file_space != H5S_ALL) H5Sclose(request->file_space);
  H5Pclose(request->transfer);
  request->dataset = NULL;
}

static herr_t defer_transfer(int writes, void* dataset, hid_t type, hid_t memory_space,
                             hid_t file_space, hid_t transfer, void* buffer, void** token) {
  struct request* request = new_request(token);
  request->writes = writes;
  request->dataset = dataset;
  request->type = H5Tcopy(type);
  request->memory_space = copy_space(memory_space);
  request->file_space = copy_space(file_space);
  request->transfer = H5Pcopy(transfer);
  request->buffer = buffer;
  return 0;
}

static void run_transfer(struct request* r) {
  if (!r->dataset) return;
  const char* delay = getenv("DEFERRING_VOL_MS");
  if (delay) usleep(1000 * atoi(delay));
  const hid_t native = NATIVE;
  const void* source = r->buffer;
  herr_t result;
  H5VLstart_lib_state();  // Or the caller's context would keep our transfer list.
  H5E_BEGIN_TRY {
    result = r->writes ? H5VLdataset_write(1, &r->dataset, native, &r->type, &r->memory_space,
                                           &r->file_space, r->transfer, &source, NULL)
                       : H5VLdataset_read(1, &r->dataset, native, &r->type, &r->memory_space,
                                          &r->file_space, r->transfer, &r->buffer, NULL);
    if (result < 0) r->errors = H5Eget_current_stack();
  }
  H5E_END_TRY
  H5VLfinish_lib_state();
  if (result < 0) r->status = H5VL_REQUEST_STATUS_FAIL;
  release_transfer(r);
}

// Oldest first.
static void run_transfers_of(void* dataset, struct request* request) {
  if (!request) return;
  run_transfers_of(dataset, request->next);
  if (request->dataset == dataset) run_transfer(request);
}

static herr_t deferring_request_wait(void* token, uint64_t timeout, H5VL_request_status_t* status) {
  struct request* request = token;
  if (timeout == 0 && ++request->polls < kPollsNeeded) {
    *status = H5VL_REQUEST_STATUS_IN_PROGRESS;
    return 0;
  }
  run_transfer(request);
  *status = request->status;
  return 0;
}

static herr_t deferring_request_cancel(void* token, H5VL_request_status_t* status) {
  struct request* request = token;
  if (request->dataset) {
    release_transfer(request);
    request->status = H5VL_REQUEST_STATUS_CANCELED;
  }
  *status = request->status;
  return 0;
}

static herr_t deferring_request_specific(void* token, H5VL_request_specific_args_t* args) {
  struct request* request = token;
  const int minimal = getenv("DEFERRING_VOL_MINIMAL") != NULL;
  if (args->op_type == H5VL_REQUEST_GET_EXEC_TIME) {
    *args->args.get_exec_time.exec_ts = *args->args.get_exec_time.exec_time = 0;
    return minimal ? -1 : 0;
  }
  if (request->errors < 0) return -1;
  args->args.get_err_stack.err_stack_id = request->errors;
  if (minimal) {
    request->errors = H5I_INVALID_HID;
  } else {
    H5Iinc_ref(request->errors);
  }
  return 0;
}

static herr_t deferring_request_free(void* token) {
  struct request** link = &requests;
  while (*link != token) link = &(*link)->next;
  struct request* request = *link;
  *link = request->next;
  if (request->errors >= 0) H5Eclose_stack(request->errors);
  free(request);
  return 0;
}

static void* deferring_dataset_create(void* object, const H5VL_loc_params_t* place,
                                      const char* name, hid_t lcpl, hid_t type, hid_t space,
                                      hid_t dcpl, hid_t dapl, hid_t dxpl, void** token) {
  return object_reported_later(
      H5VLdataset_create(object, place, NATIVE, name, lcpl, type, space, dcpl, dapl, dxpl, NULL),
      token);
}

static void* deferring_dataset_open(void* object, const H5VL_loc_params_t* place, const char* name,
                                    hid_t dapl, hid_t dxpl, void** token) {
  return object_reported_later(H5VLdataset_open(object, place, NATIVE, name, dapl, dxpl, NULL),
                               token);
}

static herr_t deferring_dataset_read(size_t count, void* datasets[], hid_t types[], hid_t memory[],
                                     hid_t file[], hid_t dxpl, void* buffers[], void** token) {
  if (token && count == 1) {
    return defer_transfer(0, *datasets, *types, *memory, *file, dxpl, *buffers, token);
  }
  for (size_t index = 0; index < count; index++) run_transfers_of(datasets[index], requests);
  return reported_later(
      H5VLdataset_read(count, datasets, NATIVE, types, memory, file, dxpl, buffers, NULL), token);
}

static herr_t deferring_dataset_write(size_t count, void* datasets[], hid_t types[], hid_t memory[],
                                      hid_t file[], hid_t dxpl, const void* buffers[],
                                      void** token) {
  if (token && count == 1) {
    return defer_transfer(1, *datasets, *types, *memory, *file, dxpl, (void*)*buffers, token);
  }
  for (size_t index = 0; index < count; index++) run_transfers_of(datasets[index], requests);
  return reported_later(
      H5VLdataset_write(count, datasets, NATIVE, types, memory, file, dxpl, buffers, NULL), token);
}

static herr_t deferring_dataset_get(void* dataset, H5VL_dataset_get_args_t* args, hid_t dxpl,
                                    void** token) {
  return reported_later(H5VLdataset_get(dataset, NATIVE, args, dxpl, NULL), token);
}

static herr_t deferring_dataset_specific(void* dataset, H5VL_dataset_specific_args_t* args,
                                         hid_t dxpl, void** token) {
  return reported_later(H5VLdataset_specific(dataset, NATIVE, args, dxpl, NULL), token);
}

static herr_t deferring_dataset_close(void* dataset, hid_t dxpl, void** token) {
  run_transfers_of(dataset, requests);
  return reported_later(H5VLdataset_close(dataset, NATIVE, dxpl, NULL), token);
}

static hid_t native_access(hid_t fapl) {
  const hid_t copy = H5Pcopy(fapl);
  H5Pset_vol(copy, NATIVE, NULL);
  return copy;
}

static void* deferring_file_create(const char* name, unsigned flags, hid_t fcpl, hid_t fapl,
                                   hid_t dxpl, void** token) {
  const hid_t access = native_access(fapl);
  void* file = H5VLfile_create(name, flags, fcpl, access, dxpl, NULL);
  H5Pclose(access);
  return object_reported_later(file, token);
}

static void* deferring_file_open(const char* name, unsigned flags, hid_t fapl, hid_t dxpl,
                                 void** token) {
  const hid_t access = native_access(fapl);
  void* file = H5VLfile_open(name, flags, access, dxpl, NULL);
  H5Pclose(access);
  return object_reported_later(file, token);
}

static herr_t deferring_file_get(void* file, H5VL_file_get_args_t* args, hid_t dxpl, void** token) {
  return reported_later(H5VLfile_get(file, NATIVE, args, dxpl, NULL), token);
}

static herr_t deferring_file_specific(void* file, H5VL_file_specific_args_t* args, hid_t dxpl,
                                      void** token) {
  if (!file) return -1;  // H5Fis_accessible and H5Fdelete.
  return reported_later(H5VLfile_specific(file, NATIVE, args, dxpl, NULL), token);
}

// HDF5 ends each create and open with one of these, which would be a second event.
static herr_t deferring_file_optional(void* file, H5VL_optional_args_t* args, hid_t dxpl,
                                      void** token) {
  (void)token;
  return H5VLfile_optional(file, NATIVE, args, dxpl, NULL);
}

static herr_t deferring_file_close(void* file, hid_t dxpl, void** token) {
  return reported_later(H5VLfile_close(file, NATIVE, dxpl, NULL), token);
}

static void* deferring_group_create(void* object, const H5VL_loc_params_t* place, const char* name,
                                    hid_t lcpl, hid_t gcpl, hid_t gapl, hid_t dxpl, void** token) {
  return object_reported_later(
      H5VLgroup_create(object, place, NATIVE, name, lcpl, gcpl, gapl, dxpl, NULL), token);
}

static herr_t deferring_group_close(void* group, hid_t dxpl, void** token) {
  return reported_later(H5VLgroup_close(group, NATIVE, dxpl, NULL), token);
}

static void* deferring_attr_create(void* object, const H5VL_loc_params_t* place, const char* name,
                                   hid_t type, hid_t space, hid_t acpl, hid_t aapl, hid_t dxpl,
                                   void** token) {
  return object_reported_later(
      H5VLattr_create(object, place, NATIVE, name, type, space, acpl, aapl, dxpl, NULL), token);
}

static herr_t deferring_attr_read(void* attribute, hid_t type, void* buffer, hid_t dxpl,
                                  void** token) {
  return reported_later(H5VLattr_read(attribute, NATIVE, type, buffer, dxpl, NULL), token);
}

static herr_t deferring_attr_write(void* attribute, hid_t type, const void* buffer, hid_t dxpl,
                                   void** token) {
  return reported_later(H5VLattr_write(attribute, NATIVE, type, buffer, dxpl, NULL), token);
}

static herr_t deferring_attr_get(void* object, H5VL_attr_get_args_t* args, hid_t dxpl,
                                 void** token) {
  return reported_later(H5VLattr_get(object, NATIVE, args, dxpl, NULL), token);
}

static herr_t deferring_attr_close(void* attribute, hid_t dxpl, void** token) {
  return reported_later(H5VLattr_close(attribute, NATIVE, dxpl, NULL), token);
}

static herr_t deferring_object_get(void* object, const H5VL_loc_params_t* place,
                                   H5VL_object_get_args_t* args, hid_t dxpl, void** token) {
  return reported_later(H5VLobject_get(object, place, NATIVE, args, dxpl, NULL), token);
}

static herr_t deferring_get_class(void* object, H5VL_get_conn_lvl_t level,
                                  const H5VL_class_t** found) {
  if (level == H5VL_GET_CONN_LVL_TERM) {
    return H5VLintrospect_get_conn_cls(object, NATIVE, level, found);
  }
  *found = &deferring_class;
  return 0;
}

static herr_t deferring_get_flags(const void* info, uint64_t* flags) {
  const herr_t result = H5VLintrospect_get_cap_flags(info, NATIVE, flags);
  *flags |= H5VL_CAP_FLAG_ASYNC;
  return result;
}

static herr_t deferring_query(void* object, H5VL_subclass_t subclass, int type, uint64_t* flags) {
  return H5VLintrospect_opt_query(object, NATIVE, subclass, type, flags);
}

static const H5VL_class_t deferring_class = {
    .version = H5VL_VERSION,
    .value = 300,  // 256 to 511 are for tests.
    .name = "deferring",
    .cap_flags = H5VL_CAP_FLAG_ASYNC,
    .attr_cls = {.create = deferring_attr_create,
                 .read = deferring_attr_read,
                 .write = deferring_attr_write,
                 .get = deferring_attr_get,
                 .close = deferring_attr_close},
    .dataset_cls = {.create = deferring_dataset_create,
                    .open = deferring_dataset_open,
                    .read = deferring_dataset_read,
                    .write = deferring_dataset_write,
                    .get = deferring_dataset_get,
                    .specific = deferring_dataset_specific,
                    .close = deferring_dataset_close},
    .file_cls = {.create = deferring_file_create,
                 .open = deferring_file_open,
                 .get = deferring_file_get,
                 .specific = deferring_file_specific,
                 .optional = deferring_file_optional,
                 .close = deferring_file_close},
    .group_cls = {.create = deferring_group_create, .close = deferring_group_close},
    .object_cls = {.get = deferring_object_get},
    .introspect_cls = {deferring_get_class, deferring_get_flags, deferring_query},
    .request_cls = {.wait = deferring_request_wait,
                    .cancel = deferring_request_cancel,
                    .specific = deferring_request_specific,
                    .free = deferring_request_free},
};

H5PL_type_t H5PLget_plugin_type(void) { return H5PL_TYPE_VOL; }
const void* H5PLget_plugin_info(void) { return &deferring_class; }
