package review

import (
	"sync"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// SilenceLogs drops what the engines' libraries log. With no logger at all, they would print a stack trace to say so.
var SilenceLogs = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })
