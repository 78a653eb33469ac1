"""The witness protocol (c2sp.org/tlog-witness).

`protocol` has its rules, `notary` a witness's durable state, `app` its HTTP server, and `client` the
log's side. Nothing is imported here, so that a log never pays for loading the server.
"""
