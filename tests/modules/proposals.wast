;; Tail calls and exceptions between instances, with more parameters and results than there are registers.
(module $first
  (type $wide (func (param i64 i64 i64 i64 i64 i64 i64 i64 i32) (result i32 i32 i32 i32 i32 i32 i32 i32)))
  (table (export "table") 1 funcref)
  (tag $odd (export "odd") (param i64))
  (memory 1)
  (data (i32.const 0) "\01")
  (func (export "narrow") (param i32) (result i32 i32 i32 i32 i32 i32 i32 i32)
    (if (i32.lt_s (local.get 0) (i32.const 0)) (then (throw $odd (i64.const 77))))
    (if (i32.eqz (local.get 0))
      (then (return (i32.load8_u (i32.const 0)) (i32.const 2) (i32.const 3) (i32.const 4) (i32.const 5) (i32.const 6)
        (i32.const 7) (i32.const 8))))
    (return_call_indirect (type $wide) (i64.const 0) (i64.const 0) (i64.const 0) (i64.const 0) (i64.const 0)
      (i64.const 0) (i64.const 0x100000003) (i64.const 0x100000001) (local.get 0) (i32.const 0))))
(register "first" $first)

(module
  (import "first" "table" (table 1 funcref))
  (import "first" "odd" (tag $odd (param i64)))
  (import "first" "narrow" (func $narrow (param i32) (result i32 i32 i32 i32 i32 i32 i32 i32)))
  (memory 1)
  (data (i32.const 0) "\64")
  (elem (i32.const 0) $wide)
  (func $wide (param i64 i64 i64 i64 i64 i64 i64 i64 i32) (result i32 i32 i32 i32 i32 i32 i32 i32)
    (return_call $narrow (i32.sub (local.get 8) (i32.wrap_i64 (i64.sub (local.get 6) (local.get 7))))))
  (func $start (param i32) (result i32 i32 i32 i32 i32 i32 i32 i32) (return_call $narrow (local.get 0)))
  ;; The load comes after a direct call that has ended in the other instance.
  (func (export "run") (param i32) (result i32)
    try (result i32)
      (call $start (local.get 0))
      i32.add i32.add i32.add i32.add i32.add i32.add i32.add
    catch $odd
      i32.wrap_i64
    end
    (i32.add (i32.load8_u (i32.const 0)))))

(assert_return (invoke "run" (i32.const 0)) (i32.const 136))
(assert_return (invoke "run" (i32.const 400000)) (i32.const 136))
(assert_return (invoke "run" (i32.const 400001)) (i32.const 177))

;; An exception passes through a module that knows of none.
(module $plain
  (import "first" "narrow" (func $narrow (param i32) (result i32 i32 i32 i32 i32 i32 i32 i32)))
  (func (export "through") (param i32) (result i32) (call $narrow (local.get 0)) (return)))
(register "plain" $plain)
(module
  (import "plain" "through" (func $through (param i32) (result i32)))
  (func (export "run") (param i32) (result i32)
    try (result i32) (call $through (local.get 0)) catch_all (i32.const -5) end))
(assert_return (invoke "run" (i32.const 0)) (i32.const 8))
(assert_return (invoke "run" (i32.const -1)) (i32.const -5))
(assert_exception (invoke $plain "through" (i32.const -1)))

(module
  (memory 1 1)
  (func (export "wait") (param i32) (result i32) (memory.atomic.wait32 (local.get 0) (i32.const 0) (i64.const 0)))
  (func (export "notify") (param i32) (result i32) (memory.atomic.notify offset=4 (local.get 0) (i32.const 1)))
  (func (export "null") (throw_ref (ref.null exn))))
(assert_trap (invoke "wait" (i32.const 0)) "expected shared memory")
(assert_trap (invoke "wait" (i32.const 2)) "unaligned atomic")
(assert_return (invoke "notify" (i32.const 65528)) (i32.const 0))
(assert_trap (invoke "notify" (i32.const -4)) "out of bounds memory access")
(assert_trap (invoke "null") "null exception reference")

(module
  (memory 1 1 shared)
  (func (export "wait") (param i64) (result i32) (memory.atomic.wait64 (i32.const 8) (local.get 0) (i64.const 20000))))
(assert_return (invoke "wait" (i64.const 0)) (i32.const 2))
(assert_return (invoke "wait" (i64.const 0x100000000)) (i32.const 1))
