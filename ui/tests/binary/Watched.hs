-- Does what its arguments say, in turn.
import Control.Concurrent
import Control.Monad
import GHC.Conc
import System.Environment
import System.IO
import System.Process

fib :: Int -> Int
fib n
  | n < 12 = if n < 2 then n else fib (n - 1) + fib (n - 2)
  | otherwise = let (a, b) = (fib (n - 1), fib (n - 2)) in a `par` b `pseq` a + b

step :: String -> IO ()
step "sparks" = hPrint stderr (fib 27)
-- More events than a capability's buffer and a pipe hold.
step "flood" = do
  done <- newEmptyMVar
  _ <- forkIO (replicateM_ 120000 yield >> putMVar done ())
  takeMVar done
step "wait" = void isEOF
step "variable" = lookupEnv "GHCRTS" >>= hPrint stderr
step ('!' : program) = callProcess program ["sparks"]
step word = hPutStrLn stderr word

main :: IO ()
main = hSetBuffering stderr LineBuffering >> getArgs >>= mapM_ step
