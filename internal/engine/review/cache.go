package review

import (
	"sync"
	"sync/atomic"

	"github.com/kubeverdict/kubeverdict/internal/server"
)

// Latest holds what was made from some kinds' objects, until one of them changes.
type Latest[T any] struct {
	current atomic.Pointer[stamped[T]]
}

type stamped[T any] struct {
	stamp server.Stamp
	value T
}

// Get returns the value for a stamp. No lock is held while build runs, since reading the cluster may lead back here.
func (l *Latest[T]) Get(stamp server.Stamp, build func() T) T {
	if current := l.current.Load(); current != nil && current.stamp == stamp {
		return current.value
	}
	value := build()
	l.current.Store(&stamped[T]{stamp, value})
	return value
}

// Memo holds one value for each key. Stored objects serve as keys, so a policy is compiled once for each version of it.
type Memo[K comparable, T any] struct {
	values sync.Map
}

// Get returns the value for a key, which build makes at the first call.
func (m *Memo[K, T]) Get(key K, build func(K) T) T {
	value, ok := m.values.Load(key)
	if !ok {
		value, _ = m.values.LoadOrStore(key, sync.OnceValue(func() T { return build(key) }))
	}
	return value.(func() T)()
}
