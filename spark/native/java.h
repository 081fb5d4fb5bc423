// The little of JNI that the provider needs.
#pragma once

#include <jni.h>

#include <memory>
#include <string>
#include <string_view>

namespace statekeep::java {

void remember_machine(JavaVM* machine);

/// The calling thread's. One of ours is attached to the JVM until it ends.
JNIEnv& environment();

/// Local references that are made while it lives end with it.
class Frame {
 public:
  Frame();
  ~Frame() { env.PopLocalFrame(nullptr); }
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  JNIEnv& env;
};

/// A reference that any thread may use.
using Object = std::shared_ptr<_jobject>;
Object keep(JNIEnv& env, jobject local);

/// Null is the empty text.
std::string text_of(JNIEnv& env, jobject string);
jstring string_of(JNIEnv& env, std::string_view text);
jbyteArray array_of(JNIEnv& env, std::string_view bytes);

/// Turns a pending Java exception into an Error. `action` completes "cannot ...".
void check(JNIEnv& env, const std::string& file, std::string_view action);

/// Inside a catch block: makes what was caught the pending Java exception.
void throw_to_java(JNIEnv& env) noexcept;

}  // namespace statekeep::java
