package kube

// BuiltInKind is BuiltIn for a type that is known only at run time.
var BuiltInKind = builtInKind
