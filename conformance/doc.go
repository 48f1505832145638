// Package conformance runs the same scenarios against kubeverdict and against a
// real kube-apiserver, etcd and controller manager, which it builds from the
// modules in go.mod and starts on loopback.
package conformance
