// Package state builds a cluster from the objects of files.
package state

import (
	"errors"
	"fmt"

	"github.com/kubeverdict/kubeverdict/internal/input"
	"github.com/kubeverdict/kubeverdict/internal/server"
)

// NewServer returns a cluster in which the items exist already.
func NewServer(options server.Options, items []*input.Item) (*server.Server, error) {
	cluster, err := server.New(options)
	if err != nil {
		return nil, err
	}
	objects := make([]server.Object, len(items))
	for i, item := range items {
		objects[i] = item.Object
	}
	err = cluster.Load(objects...)
	if failed, ok := errors.AsType[*server.LoadError](err); ok {
		position := items[failed.Index].Locate(nil)
		return nil, fmt.Errorf("%s:%d: cannot be loaded as cluster state: %w", position.File, position.Line, err)
	}
	return cluster, err
}
