package fsm

// Closed reports whether a watch has fired.
func Closed(watch <-chan struct{}) bool {
	select {
	case <-watch:
		return true
	default:
		return false
	}
}
