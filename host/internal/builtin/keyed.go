package builtin

// TakesTTL reports whether a built-in service forgets keys by its stage's ttl.
func TakesTTL(service string) bool { return service == "running" || service == "dedupe" }
