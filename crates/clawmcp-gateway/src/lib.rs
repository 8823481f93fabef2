//! A client for the WebSocket protocol of an OpenClaw Gateway.
