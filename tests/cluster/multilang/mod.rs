//! Components in Python, Ruby and Node.
