//go:build tools

// Package tools keeps in go.mod the two siblings of k8s.io/kubernetes that
// nothing else imports. It requires them at v0.0.0, which does not exist, so
// without a real version here `go list -m all` fails.
package tools

import (
	_ "k8s.io/cri-streaming/pkg/streaming"
	_ "k8s.io/sample-apiserver/pkg/apis/wardle"
)
