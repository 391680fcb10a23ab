// Foresees whether a thread will wait for its launch at once, from what it did the last time. It
// then gains nothing by handing the launch to a worker, and would have to be woken.
#pragma once

namespace keel::runtime {

// All are about the calling thread. A program is known by its address alone.
bool AwaitedLastLaunchOf(const void* program);
// As Execute returns. Null for a program that is not worth watching.
void NoteLaunch(const void* program);
// It asks for an array, or when that will be ready.
void NoteWaiting();

}  // namespace keel::runtime
