package forgery

// remember returns a map's value for a key, which it works out the first time.
func remember[K comparable, V any](known map[K]V, key K, find func() V) V {
	value, has := known[key]
	if !has {
		value = find()
		known[key] = value
	}
	return value
}

// oneOfEach returns the first item of each class, in their order.
func oneOfEach[T any, K comparable](items []T, classOf func(T) K) (kept []T) {
	seen := map[K]bool{}
	for _, item := range items {
		if class := classOf(item); !seen[class] {
			seen[class], kept = true, append(kept, item)
		}
	}
	return kept
}

// distinct keeps the order.
func distinct[T comparable](items []T) []T {
	return oneOfEach(items, func(item T) T { return item })
}

// preferring returns the items that pass a test and then the others, each in their order.
func preferring[T any](items []T, passes func(T) bool) []T {
	var first, rest []T
	for _, item := range items {
		if passes(item) {
			first = append(first, item)
		} else {
			rest = append(rest, item)
		}
	}
	return append(first, rest...)
}
