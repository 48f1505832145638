package store

import "k8s.io/apimachinery/pkg/runtime/schema"

// Notes holds Go values beside the objects, so that a rollback undoes both together. A value must not change once it is set.
// The string is their topic. It must have a space in it, so that no resource has that name.
type Notes[T any] string

func (n Notes[T]) in(db *DB) *Table {
	return db.Table(schema.GroupResource{Resource: string(n)})
}

// Set replaces the value of a key.
func (n Notes[T]) Set(db *DB, key Key, value T) {
	row := &Row{Key: key}
	row.Decoded.Store(&value)
	n.in(db).Put(row)
}

// Delete removes a key.
func (n Notes[T]) Delete(db *DB, key Key) {
	n.in(db).Delete(key)
}

// Get returns the zero value for a key that is not set.
func (n Notes[T]) Get(db *DB, key Key) (value T) {
	if row := n.in(db).Get(key); row != nil {
		value = *row.Decoded.Load().(*T)
	}
	return value
}

// List returns the values of a namespace, sorted by name.
func (n Notes[T]) List(db *DB, namespace string) (values []T) {
	for _, row := range n.in(db).List(namespace) {
		values = append(values, *row.Decoded.Load().(*T))
	}
	return values
}
