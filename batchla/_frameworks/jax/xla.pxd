from batchla._core.call cimport int64


cdef extern from "batchla/vendor/xla.hpp" namespace "batchla::xla" nogil:
    enum:
        kMajorVersion, kMinorVersion, kInitialize, kMetadata, kRecordable, kArray, kString
        kInvalid, kExhausted, kInternal, kDtypeCodes

    const char* dtype_name(int code)

    struct Extension:
        int type

    struct Header:
        size_t size
        Extension* extension

    struct Version:
        Header header
        int major_version, minor_version

    struct Metadata:
        Version version
        unsigned traits

    struct MetadataQuery:
        Metadata* metadata

    struct Buffer:
        int dtype
        char* data
        int64 ndim
        const int64* extents

    struct Buffers:
        int64 count
        const Buffer* const* items

    struct Text:
        const char* start
        size_t length

    struct Vector:
        size_t length
        const void* data

    struct Attributes:
        int64 count
        const int* types
        const Text* const* names
        const void* const* values

    struct NewError:
        Header header
        const char* message
        int code

    struct StreamQuery:
        Header header
        void* context
        void* stream

    struct Allocation:
        Header header
        void* context
        size_t nbytes, alignment
        char* data

    struct Release:
        Header header
        void* context
        size_t nbytes
        char* data

    struct Errand:
        Header header
        void* context
        void (*task)(void*) noexcept nogil
        void* data

    struct ThreadsQuery:
        Header header
        void* context
        int64* count

    struct OldError:
        Header header
        void* error

    struct Api:
        void* (*create_error)(NewError*) noexcept nogil
        void (*destroy_error)(OldError*) noexcept nogil
        void* (*get_stream)(StreamQuery*) noexcept nogil
        void* (*allocate)(Allocation*) noexcept nogil
        void* (*release)(Release*) noexcept nogil
        void* (*schedule)(Errand*) noexcept nogil
        void* (*count_threads)(ThreadsQuery*) noexcept nogil

    struct Frame:
        Header header
        const Api* api
        void* context
        int stage
        Buffers arguments, results
        Attributes attributes
