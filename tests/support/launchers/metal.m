/* A mock Metal on GCC's Objective-C runtime. It logs the calls that it gets and counts its objects, and runs no kernel. */
#import <Metal/Metal.h>
#include <objc/runtime.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char log_text[4096], last_source[1 << 16];
int live_objects, refuses_sources, retains_references = 1, most_threads = 1024;
static int logged, pooled;
static id pool[4096];

#define LOG(...) (logged += snprintf(log_text + logged, sizeof log_text - logged, __VA_ARGS__))

void clear_log(void) { log_text[logged = 0] = 0; }

const void *CFRetain(const void *object) {
    ((NSObject *)object)->references++;
    return object;
}

/* An object is never freed, so that one release too many is seen. */
void CFRelease(const void *object) {
    if (--((NSObject *)object)->references < 0) abort();
    live_objects -= ((NSObject *)object)->references == 0;
}

static id autoreleased(id object) { return pool[pooled++] = object; }

static id alive(id object) {
    if (!object || ((NSObject *)object)->references <= 0) abort();
    return object;
}

@implementation NSObject
+ (instancetype)new {
    live_objects++;
    return (id)CFRetain(class_createInstance(self, 0));
}
@end

@interface NSAutoreleasePool : NSObject { int start; }
@end
@implementation NSAutoreleasePool
+ (id)alloc { return [self new]; }
- (id)init { start = pooled; return self; }
- (void)drain {
    while (pooled > start) CFRelease(pool[--pooled]);
    CFRelease(self);
}
@end

@implementation NSString
+ (instancetype)string { return [self stringWithUTF8String:""]; }
+ (instancetype)stringWithUTF8String:(const char *)bytes {
    NSString *made = [self new];
    made->text = strdup(bytes);
    return autoreleased(made);
}
- (const char *)UTF8String { return text; }
@end

@implementation NSMutableString
- (void)appendString:(NSString *)other {
    text = strcat(realloc(text, strlen(text) + strlen(other->text) + 1), other->text);
}
@end

@implementation NSError
- (NSString *)localizedDescription { return [NSString stringWithUTF8String:"the mock refused"]; }
@end

@implementation MTLCompileOptions
- (BOOL)fastMathEnabled { return !is_precise; }
- (void)setFastMathEnabled:(BOOL)value { is_precise = !value; }
@end

/* One class plays every part. */
@interface Mock : NSObject <MTLBuffer, MTLFunction, MTLLibrary, MTLComputePipelineState, MTLComputeCommandEncoder,
    MTLCommandBuffer, MTLCommandQueue, MTLDevice> {
    @public char *name, *bytes;
    NSUInteger size;
}
@end

static Mock *named(const char *name, NSUInteger size) {
    Mock *made = [Mock new];
    made->name = strdup(name), made->size = size;
    return made;
}

void *mock_object(const char *name, size_t size) { return named(name, size); }
id<MTLDevice> MTLCreateSystemDefaultDevice(void) { return named("device", 0); }

@implementation Mock
- (NSUInteger)length { return size; }
- (void *)contents { return bytes = bytes ?: calloc(size, 1); }
- (NSUInteger)maxBufferLength { return 1 << 20; }
- (NSUInteger)maxTotalThreadsPerThreadgroup { return most_threads; }
- (NSUInteger)threadExecutionWidth { return 32; }
- (id<MTLDevice>)device { return self; }
- (BOOL)retainedReferences { return retains_references; }
- (id<MTLCommandQueue>)newCommandQueue { return named("queue", 0); }
- (id<MTLCommandBuffer>)commandBuffer { return autoreleased(named("commands", 0)); }
- (void)commit {}
- (void)waitUntilCompleted {}

- (id<MTLBuffer>)newBufferWithLength:(NSUInteger)length options:(MTLResourceOptions)options {
    LOG("allocate %lu\n", length);
    return named("new", length);
}
- (id<MTLLibrary>)newLibraryWithSource:(NSString *)source options:(MTLCompileOptions *)options error:(NSError **)error {
    if (refuses_sources) {
        *error = autoreleased([NSError new]);
        return nil;
    }
    LOG("compile%s\n", ((MTLCompileOptions *)alive(options))->is_precise ? "" : " with fast maths");
    snprintf(last_source, sizeof last_source, "%s", source->text);
    return named(source->text, 0);
}
- (id<MTLFunction>)newFunctionWithName:(NSString *)wanted {
    char definition[256];
    snprintf(definition, sizeof definition, "kernel void %s(", wanted->text);
    return strstr(((Mock *)alive(self))->name, definition) ? named(wanted->text, 0) : nil;
}
- (id<MTLComputePipelineState>)newComputePipelineStateWithFunction:(id<MTLFunction>)function error:(NSError **)error {
    return named(((Mock *)alive(function))->name, 0);
}

- (id<MTLComputeCommandEncoder>)computeCommandEncoder { return autoreleased(named("encoder", 0)); }
- (void)setComputePipelineState:(id<MTLComputePipelineState>)state { LOG("%s", ((Mock *)alive(state))->name); }
- (void)setBuffer:(id<MTLBuffer>)buffer offset:(NSUInteger)offset atIndex:(NSUInteger)index {
    if (offset >= [(id<MTLBuffer>)alive(buffer) length]) abort();
    LOG(" %lu:%s+%lu", index, ((Mock *)buffer)->name, offset);
}
- (void)setBytes:(const void *)info length:(NSUInteger)length atIndex:(NSUInteger)index {
    LOG(" %lu:%lu bytes ending in %d", index, length, ((const int *)info)[length / 4 - 1]);
}
- (void)dispatchThreadgroups:(MTLSize)cubes threadsPerThreadgroup:(MTLSize)units {
    LOG(", %lu,%lu,%lu of %lu,%lu,%lu\n", cubes.width, cubes.height, cubes.depth, units.width, units.height, units.depth);
}
- (void)dispatchThreadgroupsWithIndirectBuffer:(id<MTLBuffer>)buffer indirectBufferOffset:(NSUInteger)offset threadsPerThreadgroup:(MTLSize)units {
    LOG(", the grid at %lu of %lu,%lu,%lu\n", offset, units.width, units.height, units.depth);
}
- (void)endEncoding { LOG("end\n"); }
@end
