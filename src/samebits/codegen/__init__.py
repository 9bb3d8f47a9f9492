"""From a source to assembly or a binary: LLVM in a worker process, libraries, assemblers."""
