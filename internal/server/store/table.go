package store

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Key names an object within its resource.
type Key struct {
	Namespace, Name string
}

// Origin is how a row came to be.
type Origin int

// The origins. A row is Direct unless it says otherwise: loaded, or written by a controller of ours.
const (
	Direct Origin = iota
	Seeded
	Requested
)

// Row is one stored version of an object. It never changes once written.
type Row struct {
	Key
	Data     []byte
	Revision uint64
	Origin   Origin

	// Decoded is where a reader may keep what it made of Data.
	Decoded atomic.Value
	// Fields is the same for readers that want no Go type.
	Fields atomic.Pointer[unstructured.Unstructured]
}

// Table holds the objects of one resource.
type Table struct {
	db *DB

	// writeMu orders writes and their notifications. Readers never take it,
	// so a watcher may read the table.
	writeMu  sync.Mutex
	watchers []func(old, current *Row)

	mu     sync.RWMutex
	rows   map[string]map[string]*Row
	sorted map[string][]*Row // by namespace; "" holds them all
	writes atomic.Uint64
}

// Get returns the row of a key, or nil.
func (t *Table) Get(key Key) *Row {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.rows[key.Namespace][key.Name]
}

// List returns the rows of a namespace, or of all for "", sorted by key.
// The caller must not change the slice.
func (t *Table) List(namespace string) []*Row {
	t.mu.RLock()
	rows, ok := t.sorted[namespace]
	t.mu.RUnlock()
	if ok {
		return rows
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	if namespace != "" {
		rows = slices.Collect(maps.Values(t.rows[namespace]))
	} else {
		for _, named := range t.rows {
			rows = slices.AppendSeq(rows, maps.Values(named))
		}
	}
	slices.SortFunc(rows, func(a, b *Row) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	t.sorted[namespace] = rows
	return rows
}

// Writes counts the changes so far, for callers that cache what they derive.
func (t *Table) Writes() uint64 {
	return t.writes.Load()
}

// Put stores a row whatever was there. A row with no revision gets the next one.
func (t *Table) Put(row *Row) {
	for !t.Swap(row.Key, t.Get(row.Key), row) {
		continue
	}
}

// Delete removes a key whatever was there.
func (t *Table) Delete(key Key) {
	for !t.Swap(key, t.Get(key), nil) {
		continue
	}
}

// Swap replaces old with row, and reports whether old was still current.
// Either may be nil, for absent.
func (t *Table) Swap(key Key, old, row *Row) bool {
	t.writeMu.Lock()
	defer t.writeMu.Unlock()
	if t.Get(key) != old {
		return false
	}
	if row != nil {
		t.db.stamp(row)
	}
	if old != row {
		t.db.record(undo{table: t, key: key, row: old})
		t.publish(key, row)
	}
	return true
}

// Watch calls changed inside every write and, if replay is set, first for each present row.
// A nil row means absent. changed must not write to the table.
func (t *Table) Watch(replay bool, changed func(old, current *Row)) {
	t.writeMu.Lock()
	defer t.writeMu.Unlock()
	if replay {
		for _, row := range t.List("") {
			changed(nil, row)
		}
	}
	t.watchers = append(t.watchers, changed)
}

func (t *Table) publish(key Key, row *Row) {
	old := t.set(key, row)
	for _, changed := range t.watchers {
		changed(old, row)
	}
}

func (t *Table) set(key Key, row *Row) (old *Row) {
	t.mu.Lock()
	defer t.mu.Unlock()
	named := t.rows[key.Namespace]
	if named == nil {
		named = map[string]*Row{}
		t.rows[key.Namespace] = named
	}
	old = named[key.Name]
	if row == nil {
		delete(named, key.Name)
	} else {
		named[key.Name] = row
	}
	delete(t.sorted, key.Namespace)
	delete(t.sorted, "")
	t.writes.Add(1)
	return old
}
