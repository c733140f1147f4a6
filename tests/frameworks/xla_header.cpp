// Compiles only if batchla's declarations agree with XLA's.
#include "batchla/vendor/xla.hpp"
#include "xla/ffi/api/c_api.h"

using namespace batchla::xla;

#define FIELD(Own, own, Theirs, theirs)                                     \
  static_assert(offsetof(Own, own) == offsetof(XLA_FFI_##Theirs, theirs) && \
                sizeof(Own::own) == sizeof(XLA_FFI_##Theirs::theirs));
// XLA refuses arguments that claim a smaller size than its own.
#define WHOLE(Own, Theirs) static_assert(sizeof(Own) == sizeof(XLA_FFI_##Theirs));
#define CONSTANT(own, theirs) static_assert(int(own) == int(XLA_FFI_##theirs));
#define DTYPE(name, theirs, value) \
  CONSTANT(value, DataType_##theirs) static_assert(value < kDtypeCodes);

static_assert(kMajorVersion == XLA_FFI_API_MAJOR && kMinorVersion <= XLA_FFI_API_MINOR);
CONSTANT(kInitialize, ExecutionStage_INITIALIZE)
CONSTANT(kMetadata, Extension_Metadata)
CONSTANT(kRecordable, HANDLER_TRAITS_COMMAND_BUFFER_COMPATIBLE)
CONSTANT(kArray, AttrType_ARRAY)
CONSTANT(kString, AttrType_STRING)
CONSTANT(kInvalid, Error_Code_INVALID_ARGUMENT)
CONSTANT(kExhausted, Error_Code_RESOURCE_EXHAUSTED)
CONSTANT(kInternal, Error_Code_INTERNAL)
BATCHLA_XLA_DTYPES(DTYPE)

WHOLE(Version, Api_Version)
FIELD(Version, major_version, Api_Version, major_version)
FIELD(Version, minor_version, Api_Version, minor_version)
FIELD(Metadata, version, Metadata, api_version)
FIELD(Metadata, traits, Metadata, traits)
FIELD(MetadataQuery, base, Metadata_Extension, extension_base)
FIELD(MetadataQuery, metadata, Metadata_Extension, metadata)
static_assert(offsetof(Extension, type) ==
              offsetof(XLA_FFI_Metadata_Extension, extension_base.type));
FIELD(Header, size, CallFrame, struct_size)
FIELD(Header, extension, CallFrame, extension_start)

FIELD(Buffer, dtype, Buffer, dtype)
FIELD(Buffer, data, Buffer, data)
FIELD(Buffer, ndim, Buffer, rank)
FIELD(Buffer, extents, Buffer, dims)
FIELD(Buffers, count, Args, size)
FIELD(Buffers, items, Args, args)
FIELD(Buffers, count, Rets, size)
FIELD(Buffers, items, Rets, rets)
FIELD(Text, start, ByteSpan, ptr)
FIELD(Text, length, ByteSpan, len)
FIELD(Vector, length, Array, size)
FIELD(Vector, data, Array, data)
FIELD(Attributes, count, Attrs, size)
FIELD(Attributes, types, Attrs, types)
FIELD(Attributes, names, Attrs, names)
FIELD(Attributes, values, Attrs, attrs)
FIELD(Frame, api, CallFrame, api)
FIELD(Frame, context, CallFrame, ctx)
FIELD(Frame, stage, CallFrame, stage)
FIELD(Frame, arguments, CallFrame, args)
FIELD(Frame, results, CallFrame, rets)
FIELD(Frame, attributes, CallFrame, attrs)

WHOLE(NewError, Error_Create_Args)
FIELD(NewError, message, Error_Create_Args, message)
FIELD(NewError, code, Error_Create_Args, errc)
WHOLE(OldError, Error_Destroy_Args)
FIELD(OldError, error, Error_Destroy_Args, error)
WHOLE(StreamQuery, Stream_Get_Args)
FIELD(StreamQuery, context, Stream_Get_Args, ctx)
FIELD(StreamQuery, stream, Stream_Get_Args, stream)
WHOLE(Allocation, DeviceMemory_Allocate_Args)
FIELD(Allocation, context, DeviceMemory_Allocate_Args, ctx)
FIELD(Allocation, nbytes, DeviceMemory_Allocate_Args, size)
FIELD(Allocation, alignment, DeviceMemory_Allocate_Args, alignment)
FIELD(Allocation, data, DeviceMemory_Allocate_Args, data)
WHOLE(Release, DeviceMemory_Free_Args)
FIELD(Release, context, DeviceMemory_Free_Args, ctx)
FIELD(Release, nbytes, DeviceMemory_Free_Args, size)
FIELD(Release, data, DeviceMemory_Free_Args, data)
WHOLE(Errand, ThreadPool_Schedule_Args)
FIELD(Errand, context, ThreadPool_Schedule_Args, ctx)
FIELD(Errand, task, ThreadPool_Schedule_Args, task)
FIELD(Errand, data, ThreadPool_Schedule_Args, data)
WHOLE(ThreadsQuery, ThreadPool_NumThreads_Args)
FIELD(ThreadsQuery, context, ThreadPool_NumThreads_Args, ctx)
FIELD(ThreadsQuery, count, ThreadPool_NumThreads_Args, num_threads)

FIELD(Api, create_error, Api, XLA_FFI_Error_Create)
FIELD(Api, destroy_error, Api, XLA_FFI_Error_Destroy)
FIELD(Api, get_stream, Api, XLA_FFI_Stream_Get)
FIELD(Api, allocate, Api, XLA_FFI_DeviceMemory_Allocate)
FIELD(Api, release, Api, XLA_FFI_DeviceMemory_Free)
FIELD(Api, schedule, Api, XLA_FFI_ThreadPool_Schedule)
FIELD(Api, count_threads, Api, XLA_FFI_ThreadPool_NumThreads)
