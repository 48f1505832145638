// Package store stands in for etcd: encoded objects in memory, with
// synchronous change notification and rollback.
package store

import (
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

const seedRevision = 1

// DB holds one Table for each resource. It is safe for concurrent use.
type DB struct {
	tables   sync.Map // schema.GroupResource to func() *Table
	seeds    map[schema.GroupResource]func() []*Row
	revision atomic.Uint64

	journalMu   sync.Mutex
	checkpoints int
	journal     []undo
}

// undo restores a key to the row it held; nil if it held none.
type undo struct {
	table *Table
	key   Key
	row   *Row
}

// New returns a DB whose tables start with what their seed returns.
// A seed runs when its table is first used.
func New(seeds map[schema.GroupResource]func() []*Row) *DB {
	db := &DB{seeds: seeds}
	db.revision.Store(seedRevision)
	return db
}

// Table returns the table of a resource.
func (db *DB) Table(resource schema.GroupResource) *Table {
	if resource == (schema.GroupResource{Group: "events.k8s.io", Resource: "events"}) {
		resource.Group = "" // the two groups share their storage
	}
	open, ok := db.tables.Load(resource)
	if !ok {
		open, _ = db.tables.LoadOrStore(resource, sync.OnceValue(func() *Table { return db.newTable(resource) }))
	}
	return open.(func() *Table)()
}

func (db *DB) newTable(resource schema.GroupResource) *Table {
	table := &Table{db: db, rows: map[string]map[string]*Row{}, sorted: map[string][]*Row{}}
	if seed := db.seeds[resource]; seed != nil {
		for _, row := range seed() {
			row.Revision, row.Origin = seedRevision, Seeded
			table.set(row.Key, row)
		}
	}
	return table
}

// Checkpoint returns a function that undoes every write made after this call.
// Checkpoints nest. No write may be in flight during either call.
func (db *DB) Checkpoint() (rollback func()) {
	start := len(db.journal)
	db.checkpoints++
	return func() {
		for _, entry := range slices.Backward(db.journal[start:]) {
			entry.table.publish(entry.key, entry.row)
		}
		db.journal = slices.Delete(db.journal, start, len(db.journal))
		db.checkpoints--
	}
}

func (db *DB) record(entry undo) {
	db.journalMu.Lock()
	defer db.journalMu.Unlock()
	if db.checkpoints > 0 {
		db.journal = append(db.journal, entry)
	}
}

// stamp gives a row the next revision, or keeps later ones above its own.
func (db *DB) stamp(row *Row) {
	if row.Revision == 0 {
		row.Revision = db.revision.Add(1)
		return
	}
	for latest := db.revision.Load(); latest < row.Revision; latest = db.revision.Load() {
		db.revision.CompareAndSwap(latest, row.Revision)
	}
}
