//! Scriptable peers for clawmcp's tests.
